"""`webclf fill`: a sheet of addresses goes in, and the same sheet comes back labelled."""
