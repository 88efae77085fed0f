"""The security and cost reviewers: their verdicts, what the forge shows of them, and the rounds that they open."""
