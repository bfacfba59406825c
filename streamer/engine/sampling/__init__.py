"""From ticks to the returns of bars, in compiled stages: values, clocks, prints, bars, joins and returns."""
