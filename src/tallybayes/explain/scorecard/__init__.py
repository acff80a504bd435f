"""What a scorecard has learned: its bins, their points, and the reasons for a low score."""
