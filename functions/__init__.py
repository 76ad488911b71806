"""One module or package for each Lambda function. They hold routes and pages, and `shared` has the logic."""
