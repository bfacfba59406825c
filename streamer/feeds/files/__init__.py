"""Files as vendors and spreadsheets write them, turned into ticks in time order."""
