"""What a worker does for its operators, beside its agents: the ops server, and the delivery of alerts."""
