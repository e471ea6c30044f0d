"""An MCP host on the official Python SDK. It makes the calls on standard input, and prints what comes back."""

import asyncio
import json
import sys

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client


async def main(url, token, mode):
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False) as http:
        async with Client(streamable_http_client(url, http_client=http), mode=mode) as client:
            tools = (await client.list_tools()).tools
            print(json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]), flush=True)
            while line := await asyncio.to_thread(sys.stdin.readline):
                call = json.loads(line)
                try:
                    result = await client.call_tool(call["name"], call["arguments"], meta=call["meta"])
                    print(result.model_dump_json(by_alias=True, exclude_none=True), flush=True)
                except MCPError as error:
                    print(json.dumps({"error": error.error.model_dump()}), flush=True)


asyncio.run(main(*sys.argv[1:]))
