# The job behind `make demo`: a mirror and a day-by-day history of every table in the shop.
source: sqlite:shop.db
target: sqlite:warehouse.db
defaults:
  write: [mirror, history]
  history: {grain: day}
tables:
  products: {}
  orders: {}
