"""Measure how often the monitor alarms on real periods, and how often it names a planted fault."""
