"""What the commands print: tables, notes, progress and pictures."""
