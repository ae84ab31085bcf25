"""The epigenome-wide run: stage the inputs by region, analyse each region, gather the results."""
