"""One module for each way in which evidence can fail to carry a claim."""
