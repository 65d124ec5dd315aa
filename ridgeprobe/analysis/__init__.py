"""What a model implies, asked of it in the simulator's place. Answers are as good as its error."""
