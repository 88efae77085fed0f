"""The steps of `harness setup`: in the repository (`steps`), and at GitHub (`hosting`)."""
