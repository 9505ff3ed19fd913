#!/bin/sh
set -e
accounts migrate
accounts serve
