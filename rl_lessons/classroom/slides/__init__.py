"""Each saved lesson as a deck for JupyterLab and as standalone HTML, from one plan of its slides."""
