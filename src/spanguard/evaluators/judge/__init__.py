"""The judge: a chat model that scores text against a rubric."""
