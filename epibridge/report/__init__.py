"""Self-contained HTML reports, to which any plugin adds sections."""
