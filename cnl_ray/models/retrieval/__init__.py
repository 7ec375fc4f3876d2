"""Finding sentences that are alike."""
