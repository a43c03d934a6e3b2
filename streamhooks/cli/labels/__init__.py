"""`streamhooks check --labels`: scores a policy on labelled texts."""
