"""Each saved lesson as a JupyterLab deck and as standalone HTML, from one plan of its slides."""
