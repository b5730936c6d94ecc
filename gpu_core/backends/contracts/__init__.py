"""What each kernel reads and writes, a stage of training at a time. `backends.interface` joins them."""
