"""What each labelling tool means by the columns of its exports."""
