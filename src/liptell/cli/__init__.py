"""The command line: parse, dispatch, print. Commands import what they need when they run."""
