"""A FastAPI server that only moves bytes: what HTTP costs before ridgeprobe does anything."""

import sys

import uvicorn
from fastapi import FastAPI, Request, Response

app = FastAPI()


@app.post("/bytes/{count}")
async def move(count: int, request: Request):
    """Take a body, and answer with ``count`` bytes."""
    await request.body()
    return Response(bytes(count))


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
