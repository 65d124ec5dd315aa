"""The language of questions. An expression is parsed to a tree of terms, and never run as code."""
