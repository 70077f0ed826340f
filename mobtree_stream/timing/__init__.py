"""When a date is over and when it closes. Time comes from the log; the present is only ever an argument."""
