"""From runs to a posterior.

`prepare/` turns a job's runs into `Observations`, and `fitters/` fit those. There are then two
policies. A published model is chosen and calibrated by cross-validation (`selection.py`). A goal's
is chosen and calibrated by its forecasts of fresh runs (`online/`).
"""
