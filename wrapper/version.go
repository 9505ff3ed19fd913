package main

// version is that of package.json; a test holds the two together.
const version = "0.3.0"
