"""What is to be done: grid planning, job states, the queue and the search."""
