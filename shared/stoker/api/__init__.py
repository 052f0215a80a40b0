"""The code behind the names that `stoker` exports. Import them from there, and not from here."""
