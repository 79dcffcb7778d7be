"""A real browser through real tor and the real proxy, as an observer sees it."""
