"""What every text format shares: decoding a file into lines, and splitting those into cells."""
