"""From LaTeX to an answer: `meaning` builds SymPy's objects from the parse tree, and `answers` decides what to do."""
