"""What may be published: clusters under the floor of k users, and the gate that attacks them first."""
