"""What the algorithms return: arrays by position that also speak in labels."""
