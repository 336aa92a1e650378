"""From a study's export to a draft of its task file. Only `new-task` guesses, and it says what it guessed."""
