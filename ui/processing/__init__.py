"""The Processing algorithms. They build the same requests as the dock."""
