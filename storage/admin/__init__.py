"""Jobs on a whole store: prune, verify, back up, restore and report."""
