"""The running system: topics, agents, the store and the command line."""
