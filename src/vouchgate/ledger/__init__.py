"""One SQLite row for each request, and the reports that are made from those rows."""
