"""Which points to ask for next.

A job has two stages. The *survey* looks for a subspace by differences; it is straight-line code,
replayed from the runs at every step. *Refinement* then spends the rest of the budget on fits.
"""
