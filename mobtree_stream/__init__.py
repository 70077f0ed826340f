"""The method, on arrays. It knows nothing of Faust, Kafka, Redis or the clock."""
