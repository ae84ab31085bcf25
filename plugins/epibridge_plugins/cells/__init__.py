"""Cell-type references and the cells command."""
