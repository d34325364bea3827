"""The review: a second model judges each claim, seeing only the claim, its evidence and nearby claims."""
