"""Files and datasets in, checked examples out."""
