"""Who answers the questions of `review`: a person on a page, or the user's language model."""
