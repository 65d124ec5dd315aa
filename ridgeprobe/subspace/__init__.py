"""Finding the active subspace from gradients: the two papers, sparse recovery, and bounds."""
