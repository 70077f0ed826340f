"""Events and files in, checked and pseudonymised visits out."""
