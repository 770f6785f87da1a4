"""`afmgraph open`: a folder's scans in the browser, to look at, correct and export."""
