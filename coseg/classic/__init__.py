"""The methods of the two papers, on colour, saliency and SIFT."""
