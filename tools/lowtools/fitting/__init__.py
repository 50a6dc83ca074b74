"""Fitting the rates of the planner's cost model to a GPU: what to time, timing it, the fit."""
