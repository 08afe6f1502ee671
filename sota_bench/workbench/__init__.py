"""For notebooks: a release as DataFrames (`frames`), their pictures (`charts`), and `show`."""
