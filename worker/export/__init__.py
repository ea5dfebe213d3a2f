"""Models that run on their own: writing their folders, predicting and explaining."""
