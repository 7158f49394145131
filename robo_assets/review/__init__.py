"""The review page: a small web server over one home, and the scripts in page/."""
