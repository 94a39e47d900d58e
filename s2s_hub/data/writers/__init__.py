"""Writers of tables: new ones, and copies of an input file with predictions added."""
