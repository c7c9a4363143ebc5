"""The Review tab: the queue, the chips and the map tools."""
