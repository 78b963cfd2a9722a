services:
  reviewer:
    image: agent
    volumes:
      - cache:/cache:ro
  writer:
    image: agent
    volumes:
      - cache:/cache
volumes:
  cache:
